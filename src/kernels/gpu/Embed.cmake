# Embeds the kernels' texts in muster_gpu_kernels.
