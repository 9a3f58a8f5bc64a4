FROM python:3.14-slim

# Add X-ray assistance with: --build-arg REQUIREMENTS=requirements-xray.txt
ARG REQUIREMENTS=requirements.txt

WORKDIR /src
COPY requirements*.txt ./
RUN pip install --no-cache-dir --only-binary=:all: -r requirements.txt -r "$REQUIREMENTS"
COPY . .
RUN pip install --no-cache-dir --no-deps . && useradd --create-home --uid 10001 tbmodel

USER 10001
WORKDIR /home/tbmodel
EXPOSE 8501
HEALTHCHECK --start-period=20s CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8501/_stcore/health', timeout=5)"]
ENTRYPOINT ["tbmodel", "app", "--address", "0.0.0.0"]
