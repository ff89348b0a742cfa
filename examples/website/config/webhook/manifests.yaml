---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: mutate-websites
webhooks:
  - name: mutate.example.settle.settle.github.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /mutate-example-settle-settle-github-io-v1-website}
    rules:
      - apiGroups: [example.settle.settle.github.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [websites]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: validate-websites
webhooks:
  - name: validate.example.settle.settle.github.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /validate-example-settle-settle-github-io-v1-website}
    rules:
      - apiGroups: [example.settle.settle.github.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [websites]
