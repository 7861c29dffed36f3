"""--nvcc: the steps that bring nvcc and gcc, the toolkit that joins them, and its proof."""
