apiVersion: v1
kind: ConfigMap
metadata:
  namespace: flux-system
  name: branch-planner
data:
  secretName: github          # default: branch-planner-token
  secretNamespace: ci         # default: the runtime namespace
  resources: |
    - namespace: infra        # every Terraform object there
    - namespace: shop         # one object
      name: database
    - name: dns               # one object in the runtime namespace
