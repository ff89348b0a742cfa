apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webapps.example.com
spec:
  group: example.com
  names: {kind: WebApp, plural: webapps}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image, replicas]
              properties:
                image: {type: string}
                replicas: {type: integer, format: int32, minimum: 0}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
