containers:
- env:
  - name: JENKINS_WEB_SOCKET
    value: "true"
  - name: JENKINS_SECRET
    valueFrom:
      secretKeyRef:
        key: secret
        name: seed-job-agent-ci
  - name: JENKINS_AGENT_NAME
    value: seed-job-agent
  - name: JENKINS_URL
    value: http://jenkins-operator-http-ci.ci:80
  - name: JENKINS_AGENT_WORKDIR
    value: /home/jenkins/agent
  image: agent:1
  imagePullPolicy: IfNotPresent
  name: jnlp
  resources: {}
  terminationMessagePath: /dev/termination-log
  terminationMessagePolicy: File
  volumeMounts:
  - mountPath: /home/jenkins/agent
    name: home
  - mountPath: /home/jenkins/workspace
    name: workspace
dnsPolicy: ClusterFirst
hostAliases:
- hostnames:
  - git.example
  ip: 192.0.2.1
imagePullSecrets:
- name: registry
nodeSelector:
  disk: ssd
restartPolicy: Always
schedulerName: default-scheduler
securityContext: {}
terminationGracePeriodSeconds: 30
tolerations:
- operator: Exists
volumes:
- emptyDir: {}
  name: home
- emptyDir: {}
  name: workspace
