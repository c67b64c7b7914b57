# shellcheck shell=bash
wheels bitsandbytes==0.51.0
