# A stand-in for OpenShift's DNS configuration, which holds the hub's domain.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnses.config.openshift.io
spec:
  group: config.openshift.io
  names: {kind: DNS, listKind: DNSList, plural: dnses, singular: dns}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                baseDomain: {type: string}
