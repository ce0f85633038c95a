# OpenTofu's own image with the tag 1.11-minimal, or any other that has /usr/local/bin/tofu.
ARG OPENTOFU
FROM $OPENTOFU AS opentofu

FROM node:24-trixie-slim
# OpenTofu fetches most modules with git.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ansible-core ca-certificates git openssh-client \
 && rm -rf /var/lib/apt/lists/*
# ssh refuses to run for a user that has no name.
RUN useradd --uid 65532 --no-log-init --home-dir /tmp stage
COPY --from=opentofu /usr/local/bin/tofu /usr/local/bin/tofu
COPY ansible /recipe/ansible
COPY tools /recipe/tools
COPY stage /recipe/stage
ENV LANG=C.UTF-8
USER 65532:65532
ENTRYPOINT ["node", "/recipe/stage/main.ts"]
