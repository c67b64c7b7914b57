"""The functions behind the targets in kernels/pallas/: one kernel, on each of JAX's emitters."""
