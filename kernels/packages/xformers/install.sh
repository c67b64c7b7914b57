# shellcheck shell=bash
wheels xformers==0.0.36
