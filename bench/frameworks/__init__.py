"""PyTorch's and JAX's own kernels, against the specs of the ops that they implement."""
