# shellcheck shell=bash
wheels liger-kernel==0.8.7
