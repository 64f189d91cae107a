/* name_families.h - notices names that a program makes up without end, such as "<generated 1041>".
 *
 * Names that differ only in their numbers are a family. A model's names all come in its first steps, so a family that
 * gains members in step after step is stored as one name, "<generated *>". A zeroed table is valid and empty. */
#ifndef SS_RECORD_STORE_NAME_FAMILIES_H
#define SS_RECORD_STORE_NAME_FAMILIES_H

#include "base/map.h"
#include "base/vec.h"

enum { SS_LONGEST_FAMILY_NAME = 1024 };

typedef struct ss_name_family {
    uint64_t step; /* of its latest member, like the time */
    int64_t time;
    int64_t debt;
} ss_name_family;

typedef struct ss_name_families {
    SS_VEC(ss_name_family) list;
    ss_map index; /* from 1 */
} ss_name_families;

/* Counts a name that is not stored yet. When its family has no end, writes the family's name and returns the length of
 * that. Otherwise returns 0. */
size_t ss_name_families_add(ss_name_families *families, const char *text, size_t length, uint64_t step, int64_t time,
                            char name[SS_LONGEST_FAMILY_NAME]);
size_t ss_name_families_memory(const ss_name_families *families);
void ss_name_families_release(ss_name_families *families);

#endif
