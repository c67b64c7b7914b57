# shellcheck shell=bash
wheels fla-core==0.6.2
