# CentOS Stream 9 for `cargo cudapack pack --container=cudapack-stream9`:
#
#   docker build -t cudapack-stream9 --build-arg BASE=NAME - < docker/stream9.Dockerfile
#
# NAME is the CentOS project's `centos/centos:stream9` in the registry that you take it from. Stream
# is a rolling release, so add its digest. Podman knows the default's short name; Docker does not.
# Nothing is installed, since cudapack mounts the project's toolchain.
ARG BASE=centos:stream9
FROM ${BASE}

# nvcc starts its tools through the shell, and the point of this image is its glibc.
RUN case "$(/lib64/libc.so.6)" in *"version 2.34"*) ;; *) echo "BASE lacks glibc 2.34"; exit 1 ;; esac

ARG BASE
LABEL org.opencontainers.image.title="cudapack on CentOS Stream 9" \
      org.opencontainers.image.base.name="${BASE}"
