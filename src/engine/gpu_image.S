/* Embeds the compiled GPU kernels, if the build made any. */
	.section .rodata
	.balign 16
	.globl gpu_image, gpu_image_end
gpu_image:
#ifdef GPU_IMAGE
	.incbin GPU_IMAGE
#endif
gpu_image_end:
	.section .note.GNU-stack, "", %progbits
