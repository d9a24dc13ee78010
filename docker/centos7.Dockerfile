# CentOS 7 for `cargo cudapack pack --container=cudapack-centos7`:
#
#   docker build -t cudapack-centos7 - < docker/centos7.Dockerfile
#
# Nothing is installed: CentOS 7's mirrors are gone, and cudapack mounts the project's toolchain.
# To pin the base, or to take it from your own registry, pass `--build-arg BASE=NAME@sha256:...`.
ARG BASE=centos:7
FROM ${BASE}

# nvcc starts its tools through the shell, and the point of this image is its glibc.
RUN case "$(/lib64/libc.so.6)" in *"version 2.17"*) ;; *) echo "BASE lacks glibc 2.17"; exit 1 ;; esac

ARG BASE
LABEL org.opencontainers.image.title="cudapack on CentOS 7" \
      org.opencontainers.image.base.name="${BASE}"
