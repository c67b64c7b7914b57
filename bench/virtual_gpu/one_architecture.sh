#!/usr/bin/env bash
# nvcc without a package's own list of architectures, which would take several times as long to
# build. `kerncheck run` adds the one that it needs.
words=()
while (($#)); do
  case $1 in
    -gencode | --threads) shift ;;
    -gencode=*) ;;
    *) words+=("$1") ;;
  esac
  shift
done
exec nvcc "${words[@]}"
