package jenkins.model
// Each package below is compiled by itself, in order. What a stand-in is given goes to Jenkins.received.
class Jenkins {
    static Jenkins current
    Map received
    List clouds
    Map items = [:]
    List tokens = []
    boolean tokenStatistics = true
    int reloads
    String systemMessage
    static Jenkins get() { current }
    static Jenkins getInstance() { current }
    void reload() { reloads++ }
    void save() {}
    def getItem(String name) { items.get(name) }
    def getLabel(String expression) { [expression: expression] }
    Map nodes = [:]
    def getNode(String name) { nodes.get(name) }
    void addNode(node) { nodes.put(node.nodeName, node) }
    void removeNode(node) { nodes.remove(node.nodeName) }
    def getComputer(String name) { nodes.containsKey(name) ? new Computer(name: name) : null }
    def createProject(Class type, String name) {
        if (items.containsKey(name)) throw new IllegalArgumentException(name + ' exists')
        def project = type.newInstance()
        project.name = name
        items.put(name, project)
        project
    }
}

class Computer {
    String name
    String getJnlpMac() { java.security.MessageDigest.getInstance('SHA-256').digest(name.getBytes('UTF-8')).encodeHex().toString() }
}

package hudson.slaves
class JNLPLauncher {}
class DumbSlave {
    String nodeName, remoteFS, labelString = ''
    int numExecutors = 1
    def launcher
    DumbSlave(String nodeName, String remoteFS, launcher) {
        this.nodeName = nodeName
        this.remoteFS = remoteFS
        this.launcher = launcher
    }
}

package org.csanchez.jenkins.plugins.kubernetes
class KubernetesCloud {
    List templates, dynamic
    List getAllTemplates() { templates + dynamic }
}

package hudson.model
class User {
    static User current() { new User() }
    def getProperty(Class type) { type.newInstance() }
}
class FreeStyleProject {
    String name, displayName
    def scm, assignedLabel
    final List buildersList = []
    final Map triggers = [:]
    void addTrigger(trigger) { triggers.put(trigger.getClass().getSimpleName(), trigger) }
    void removeTrigger(descriptor) { triggers.remove(descriptor) }
    void save() {
        assert buildersList.size() == 1 && triggers.values().every { it.job.is(this) }
        def step = buildersList[0]
        assert !step.sandbox && scm.extensions[0].shallow
        def removed = step.removedJobAction.name()
        assert step.lookupStrategy.name() == 'SEED_JOB' && (step.removedViewAction.name() == 'DELETE') == (removed == 'DELETE')
        jenkins.model.Jenkins.get().received.putAll(
            Name: name, DisplayName: displayName ?: '', AgentLabel: assignedLabel?.expression ?: '',
            RepositoryURL: scm.remotes[0].url, CredentialID: scm.remotes[0].credentialsId ?: '', Branch: scm.branches[0].name,
            GitLFS: scm.extensions.any { it.getClass().getSimpleName() == 'GitLFSPull' },
            Targets: step.targets, AdditionalClasspath: step.additionalClasspath, IgnoreMissingFiles: step.ignoreMissingFiles,
            FailOnMissingPlugin: step.failOnMissingPlugin, UnstableOnDeprecation: step.unstableOnDeprecation,
            RemovedJobs: [DELETE: '', DISABLE: 'disable', IGNORE: 'keep'].get(removed),
            PollSCM: triggers.SCMTrigger?.spec ?: '', BuildPeriodically: triggers.TimerTrigger?.spec ?: '',
            GitHubPushTrigger: triggers.containsKey('GitHubPushTrigger'), BitbucketPushTrigger: triggers.containsKey('BitBucketTrigger'))
    }
}

package hudson.triggers
class Trigger {
    String spec
    def job
    void start(project, boolean newInstance) { job = project }
}
class SCMTrigger extends Trigger { SCMTrigger(String spec) { this.spec = spec } }
class TimerTrigger extends Trigger { TimerTrigger(String spec) { this.spec = spec } }

package com.cloudbees.jenkins
class GitHubPushTrigger extends hudson.triggers.Trigger {}

package com.cloudbees.jenkins.plugins
class BitBucketTrigger extends hudson.triggers.Trigger {}

package hudson.plugins.git
class BranchSpec {
    String name
    BranchSpec(String name) { this.name = name }
}
class GitSCM {
    List remotes, branches, extensions
    GitSCM(List remotes, List branches, browser, String gitTool, List extensions) {
        this.remotes = remotes
        this.branches = branches
        this.extensions = extensions
    }
    static List createRepoList(String url, String credentialsId) { [[url: url, credentialsId: credentialsId]] }
}

package hudson.plugins.git.extensions.impl
class CloneOption {
    boolean shallow
    CloneOption(boolean shallow, boolean noTags, String reference, Integer timeout) { this.shallow = shallow }
}
class GitLFSPull {}

package javaposse.jobdsl.plugin
enum LookupStrategy { JENKINS_ROOT, SEED_JOB }
enum RemovedJobAction { IGNORE, DISABLE, DELETE }
enum RemovedViewAction { IGNORE, DELETE }
class ExecuteDslScripts {
    String targets, additionalClasspath
    boolean sandbox, ignoreMissingFiles, failOnMissingPlugin, unstableOnDeprecation
    LookupStrategy lookupStrategy
    RemovedJobAction removedJobAction
    RemovedViewAction removedViewAction
}

package io.jenkins.plugins.casc.yaml
class YamlSource {
    InputStream source
    static YamlSource of(InputStream stream) { new YamlSource(source: stream) }
}

package io.jenkins.plugins.casc
class ConfigurationAsCode {
    static ConfigurationAsCode get() { new ConfigurationAsCode() }
    void configureWith(io.jenkins.plugins.casc.yaml.YamlSource yaml) {
        jenkins.model.Jenkins.get().received.yaml = yaml.source.getBytes()
    }
}

package jenkins.security.apitoken
class ApiTokenPropertyConfiguration {
    static ApiTokenPropertyConfiguration get() { new ApiTokenPropertyConfiguration() }
    boolean isUsageStatisticsEnabled() { jenkins.model.Jenkins.get().tokenStatistics }
}

package jenkins.security
class ApiTokenProperty {
    Collection getTokenList() { new ArrayList(jenkins.model.Jenkins.get().tokens) }
    void revokeToken(String uuid) { jenkins.model.Jenkins.get().tokens.removeAll { it.uuid == uuid } }
}
