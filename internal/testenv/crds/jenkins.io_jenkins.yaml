# A small stand-in for the resource of jenkinsci/kubernetes-operator. Like the original, its status prunes conditions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jenkins.jenkins.io
spec:
  group: jenkins.io
  scope: Namespaced
  names: {kind: Jenkins, listKind: JenkinsList, plural: jenkins, singular: jenkins}
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                lastBackup: {type: integer}
                pendingBackup: {type: integer}
                restoredBackup: {type: integer}
                backupDoneBeforePodDeletion: {type: boolean}
                provisionStartTime: {type: string, format: date-time}
                baseConfigurationCompletedTime: {type: string, format: date-time}
                userConfigurationCompletedTime: {type: string, format: date-time}
                operatorVersion: {type: string}
                userAndPasswordHash: {type: string}
                createdSeedJobs: {type: array, items: {type: string}}
                appliedGroovyScripts:
                  type: array
                  items:
                    type: object
                    required: [configurationType, source, name, hash]
                    properties:
                      configurationType: {type: string}
                      source: {type: string}
                      name: {type: string}
                      hash: {type: string}
