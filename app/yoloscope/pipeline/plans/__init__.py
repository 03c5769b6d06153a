"""Which boxes of a frame to infer, and how their answers become one."""
