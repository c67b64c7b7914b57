# shellcheck shell=bash
wheels gemlite==0.6.0.post2 tqdm==4.70.2
