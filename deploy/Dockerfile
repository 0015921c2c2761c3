# From the top of the checkout: docker build -f deploy/Dockerfile -t understudy .
ARG NODE_IMAGE=node:22-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${NODE_IMAGE}
# Process 1 ignores a signal for which it has no handler yet, such as a SIGTERM during start-up.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends tini \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o 1000 -g 1000 -m 700 /data
WORKDIR /app
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/dist/services/cli/main.js /usr/local/bin/understudy
ENV NODE_ENV=production UNDERSTUDY_HOST=0.0.0.0 UNDERSTUDY_DATA=/data
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 8080 8081
ENTRYPOINT ["tini", "--", "understudy"]
CMD ["--help"]
