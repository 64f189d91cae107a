/* short_name.h - a kernel's name as a person can read it. Real ones reach several kilobytes. */
#ifndef SS_PRESENT_KERNELS_SHORT_NAME_H
#define SS_PRESENT_KERNELS_SHORT_NAME_H

typedef struct ss_short_name {
    char text[96];
} ss_short_name;

/* A C++ signature loses its return type, namespaces and parameters. Any name is then cut to fit. */
ss_short_name ss_shorten_kernel_name(const char *name);

#endif
