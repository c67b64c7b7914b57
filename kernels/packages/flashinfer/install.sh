# shellcheck shell=bash
wheels flashinfer-python==0.7.8.post1 apache-tvm-ffi==0.1.16 nvidia-ml-py==13.620.70 \
  tabulate==0.10.0 tqdm==4.70.2
