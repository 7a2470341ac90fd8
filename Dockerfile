# The one image that every Airflow service in docker-compose.yml runs.
FROM python:3.14-slim

WORKDIR /usr/src/studpred
COPY constraints.txt .
# PyPI's torch brings gigabytes of CUDA libraries that studpred never uses.
RUN pip install --no-cache-dir --no-deps -c constraints.txt --index-url https://download.pytorch.org/whl/cpu torch
COPY . .
RUN pip install --no-cache-dir -c constraints.txt '.[celery]'

RUN useradd --create-home --uid 50000 studpred
USER studpred
WORKDIR /home/studpred
# A new volume takes its owner from the folder that it is mounted on.
RUN mkdir -p airflow/logs
ENV AIRFLOW_HOME=/home/studpred/airflow \
    AIRFLOW__CORE__DAGS_FOLDER=/usr/src/studpred/dags \
    AIRFLOW__CORE__PLUGINS_FOLDER=/usr/src/studpred/plugins
