FROM python:3.11.14-slim-bookworm

# osmium's wheel needs the system's expat.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libexpat1 \
    && rm -r /var/lib/apt/lists/*

# The Oxigraph server comes from its makers' wheel, so that one image serves every service.
COPY . /src
RUN pip install --no-cache-dir '/src[cluster]' oxigraph==0.5.13 \
    && rm -r /src \
    && useradd --uid 1000 --create-home sitekg \
    && install -d -o sitekg -g sitekg /data

USER 1000
WORKDIR /data
VOLUME /data
ENV SITEKG_STORE=/data/store SITEKG_CACHE=/data/cache
EXPOSE 8000

HEALTHCHECK --interval=10s --start-period=10m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
# This refuses to start without SITEKG_TOKEN.
CMD ["sitekg", "serve", "--host", "0.0.0.0"]
