# shellcheck shell=bash
wheels torchao==0.18.0
