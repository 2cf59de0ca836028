# Build it in the checkout: docker build -f docs/kubernetes/Dockerfile -t ranksweep .
FROM ubuntu:24.04 AS wheel
COPY . /src
RUN /src/scripts/setup && apt-get install -y --no-install-recommends python3-dev python3-pip
RUN pip wheel --no-deps --wheel-dir /wheels /src

# There is no compiler here. NVRTC and NCCL come with torch, and the driver comes from the node.
FROM ubuntu:24.04
RUN apt-get update && apt-get install -y --no-install-recommends \
      openmpi-bin openssh-client openssh-server python3-pip ibverbs-providers \
    && rm -rf /var/lib/apt/lists/*
COPY --from=wheel /wheels /wheels
RUN pip install --break-system-packages --no-cache-dir /wheels/*.whl 'torch==2.16.*' \
      'nvidia-cuda-crt==13.*' 'nvidia-cuda-cccl==13.*'

# For an MPIJob, whose operator mounts a key for each job, and whose pods are new each time.
RUN mkdir /run/sshd \
    && printf 'StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n' >/etc/ssh/ssh_config.d/job.conf
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Where GKE mounts the driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
