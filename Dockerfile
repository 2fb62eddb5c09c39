# PyBullet has no wheel for aarch64, so this stage has a compiler, which stays out of the image.
FROM python:3.11-bookworm AS packages

RUN python -m venv /opt/venv
COPY . /opt/hardgrasp
# The CPU build of torch comes first, or the second command would fetch gigabytes of CUDA.
RUN /opt/venv/bin/pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch==2.13.0 \
    && /opt/venv/bin/pip install --no-cache-dir --constraint /opt/hardgrasp/constraints.txt '/opt/hardgrasp[dask,s3]'

FROM python:3.11-slim-bookworm

# Open3D's system libraries. Debian drops old versions, so they cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        libegl1 libgl1 libgomp1 libidn2-0 libudev1 libusb-1.0-0 libx11-6 \
    && rm -rf /var/lib/apt/lists/*

COPY --from=packages /opt/venv /opt/venv
COPY prefect.yaml /opt/hardgrasp/

RUN useradd --create-home --uid 1000 hardgrasp \
    && install --directory --owner hardgrasp /home/hardgrasp/data
USER 1000
WORKDIR /home/hardgrasp
ENV PATH=/opt/venv/bin:$PATH \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_UI_STATIC_DIRECTORY=/home/hardgrasp/.prefect-ui \
    NUMBA_CACHE_DIR=/home/hardgrasp/.numba

CMD ["hardgrasp", "build", "--preset", "demo"]
