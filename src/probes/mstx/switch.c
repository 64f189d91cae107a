/* libascend_kernel_hook.so. torch_npu reports its blocks to mstx only when a file of that name is in LD_PRELOAD. The
 * file is therefore loaded into every process of the job, so it must do nothing. */
typedef int ss_nothing; /* C does not allow an empty file */
