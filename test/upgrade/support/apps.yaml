# Between them, these use every field of an App.
apiVersion: v1
kind: ConfigMap
metadata: { name: settings, namespace: shop }
data: { app.toml: "currency = 'EUR'\n", LOCALE: pt_PT, unused: "1" }
---
apiVersion: v1
kind: Secret
metadata: { name: login, namespace: shop }
stringData: { password: not-a-real-password, salt: not-a-real-salt }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: batch, namespace: shop }
---
apiVersion: pratique.dev/v1alpha1
kind: App
metadata: { name: search, namespace: shared }
spec:
  image: registry.example/search:2
  ports: ["api=9200", "9300-9301"]
  expose: Headless
---
apiVersion: pratique.dev/v1alpha1
kind: App
metadata: { name: orders-db, namespace: shop }
spec:
  services:
    server: { address: db.example.com, ports: ["sql=5432"] }
  provides:
    data: { database: orders }
    secrets: [login]
---
apiVersion: pratique.dev/v1alpha1
kind: App
metadata: { name: shop, namespace: shop }
spec:
  image: registry.example/shop:1
  command: [shop]
  args: ["--search=@{services.search.endpoint}", "--literal=@@{kept}"]
  ports: ["http=80:8080", "53/udp", 8081]
  expose: NodePort
  env:
    - { name: CACHE, value: "@{services.cache.address}:@{services.cache.port}" }
    - { name: DB, value: "postgres://@{services.db.address}:@{services.db.ports.sql}/@{services.db.data.database}" }
    - { name: DB_PASSWORD, value: "@{services.db.secrets.login.password}" }
    - { name: SMTP, value: "@{services.mail.endpoint}" }
    - { name: LOCALE, valueFrom: { configMapKeyRef: { name: settings, key: LOCALE } } }
    - { name: MAYBE, valueFrom: { secretKeyRef: { name: absent, key: value, optional: true } } }
    - { name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
  envFrom:
    - { prefix: LOGIN_, secretRef: { name: login } }
    - { configMapRef: { name: absent, optional: true } }
  files:
    - { path: /etc/shop/app.toml, configMap: settings }
    - { path: /etc/shop/secret, secret: login, key: salt, mode: 256 }
  resources: { requests: { cpu: 0.1, memory: 128Mi }, limits: { memory: 1024Mi } }
  livenessProbe: { tcpSocket: { port: http } }
  readinessProbe: { httpGet: { path: /ready, port: http } }
  startupProbe: { exec: { command: [started] }, failureThreshold: 30 }
  securityContext: { readOnlyRootFilesystem: true }
  podSecurityContext: { runAsNonRoot: true, fsGroup: 1000 }
  imagePullSecrets: [{ name: login }]
  nodeSelector: { kubernetes.io/os: linux }
  sidecars:
    - name: metrics
      image: registry.example/exporter:2
      args: ["--cache=@{services.cache.endpoint}"]
      ports: ["metrics=9090"]
      files: [{ path: /etc/exporter/app.toml, configMap: settings }]
      resources: { requests: { cpu: 10m } }
  volumes:
    - { name: uploads, path: /uploads, size: 5Gi, storageClassName: shared, accessModes: [ReadWriteMany] }
  scale: { min: 2, max: 5, cpu: 70 }
  ingressClassName: public
  routes:
    - { host: shop.example.com, port: http, tls: { secretName: login } }
    - { host: shop.example.com, path: /metrics, port: 9090 }
  cronJobs:
    # A run would look like a Job that the upgrade had started.
    - { name: report, schedule: "0 3 * * *", timeZone: Europe/Lisbon, suspend: true, command: [report] }
    - name: tidy
      schedule: "@weekly"
      suspend: true
      image: registry.example/tidy:1
      args: ["@{services.db.endpoint}"]
      env: [{ name: DRY_RUN, value: "no" }]
      resources: { requests: { cpu: 50m } }
  services:
    cache:
      app:
        image: registry.example/cache:8
        ports: ["6379"]
        volumes: [{ name: data, path: /data, size: 1Gi }]
        provides: { default: true }
        services:
          backup: { app: { image: registry.example/backup:1, ports: ["873"] } }
    db: { ref: orders-db }
    mail: { address: smtp.example.com, ports: ["587"] }
    search: { app: { image: registry.example/search:1, ports: ["9200"] } }
  links: { search: search.shared }
  patches:
    - kind: Deployment
      patch:
        - { op: add, path: /spec/template/spec/tolerations, value: [{ key: gpu, operator: Exists }] }
        - { op: add, path: /spec/template/metadata/annotations/example.com~1scrape, value: "true" }
    - kind: CronJob
      name: shop-report
      patch: [{ op: add, path: /spec/startingDeadlineSeconds, value: 60 }]
---
apiVersion: pratique.dev/v1alpha1
kind: App
metadata: { name: worker, namespace: shop }
spec:
  image: registry.example/worker:1
  serviceAccountName: batch
  scale: { min: 1 }
  provides:
    consumerRules: [{ apiGroups: [authorization.k8s.io], resources: [selfsubjectaccessreviews], verbs: [create] }]
---
apiVersion: pratique.dev/v1alpha1
kind: App
metadata:
  name: blog
  namespace: shop
  annotations: { pratique.dev/adopt: always }
spec:
  image: registry.example/blog:2
  ports: ["http=8080"]
