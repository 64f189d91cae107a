/* name_families.h - notices names that a program keeps making up, such as "<generated 1041>".
 *
 * Names that differ only in their numbers are a family. All of a model's names appear in its first steps. A family that
 * still gains members in step after step is stored as one name, "<generated *>". A zeroed table is valid and empty. */
#ifndef SS_RECORD_STORE_NAME_FAMILIES_H
#define SS_RECORD_STORE_NAME_FAMILIES_H

#include "base/map.h"
#include "base/vec.h"

enum { SS_LONGEST_FAMILY_NAME = 1024 };

typedef struct ss_name_family {
    uint64_t step; /* the step and time of its latest member */
    int64_t time;
    int64_t debt;
} ss_name_family;

typedef struct ss_name_families {
    SS_VEC(ss_name_family) list;
    ss_map index; /* from 1 */
} ss_name_families;

/* Counts a name that is not stored yet. If its family keeps growing, writes the family's name to `name` and returns its
 * length. Otherwise returns 0. */
size_t ss_name_families_add(ss_name_families *families, const char *text, size_t length, uint64_t step, int64_t time,
                            char name[SS_LONGEST_FAMILY_NAME]);
size_t ss_name_families_memory(const ss_name_families *families);
void ss_name_families_release(ss_name_families *families);

#endif
