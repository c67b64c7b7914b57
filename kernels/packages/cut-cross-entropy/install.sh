# shellcheck shell=bash
wheels cut-cross-entropy==25.1.1
