/* The kernels' source, which the build embeds so that it can be compiled at run time. */
#ifndef MN_SOURCES_H
#define MN_SOURCES_H

/* The files, by their paths under src/. */
extern const char *const mn_kernel_names[], *const mn_kernel_texts[];
extern const int mn_kernel_file_count;

#define GRAPH_SOURCE "#include \"backend/gpu/kernels.cl\"\n"

#endif
