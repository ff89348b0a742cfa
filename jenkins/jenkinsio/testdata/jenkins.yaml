apiVersion: jenkins.io/v1alpha2
kind: Jenkins
metadata:
  name: ci
spec:
  jenkinsAPISettings: {authorizationStrategy: createUser}
  master:
    disableCSRFProtection: false
    containers:
      - {name: jenkins-master, image: jenkins/jenkins:lts, imagePullPolicy: Always, resources: {}}
      - {name: backup, image: backup-sidecar, imagePullPolicy: Always, resources: {}}
  configurationAsCode:
    secret: {name: ""}
    configurations: [{name: casc}]
  groovyScripts:
    secret: {name: passwords}
    configurations: [{name: scripts}]
  seedJobs:
    - {id: jobs, repositoryUrl: "https://git.example/jobs.git", repositoryBranch: main, targets: "*.groovy"}
  backup:
    containerName: backup
    action: {exec: {command: [backup.sh]}}
    interval: 3600
    makeBackupBeforePodDeletion: true
  restore:
    containerName: backup
    action: {exec: {command: [restore.sh]}}
    getLatestAction: {exec: {command: [get-latest.sh]}}
