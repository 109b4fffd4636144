FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY worker worker
COPY plugin plugin
COPY alembic alembic
COPY examples examples
RUN python -m venv /opt/afterword && /opt/afterword/bin/pip install --no-cache-dir .

FROM python:3.13-slim
COPY --from=build /opt/afterword /opt/afterword
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home afterword \
    && install -d -o afterword -g afterword /data /cache /secrets
ENV PATH=/opt/afterword/bin:$PATH \
    AFTERWORD_HOME=/data \
    AFTERWORD_CACHE=/cache \
    AFTERWORD_HOST=0.0.0.0 \
    AFTERWORD_API_KEY_FILE=/data/api-key \
    HF_HOME=/cache/hub
USER 10001
WORKDIR /home/afterword
EXPOSE 8765
CMD ["afterword", "serve"]
