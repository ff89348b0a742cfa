def server = type('jenkins.model.Jenkins').get()
def inbound = type('hudson.slaves.JNLPLauncher')
def executors = Integer.parseInt(text('executors'))
def node = server.getNode(text('node'))
if (node != null && !inbound.isInstance(node.getLauncher())) {
    throw new IllegalStateException('a node of this name exists and is not an inbound agent')
}
if (node == null || node.getLabelString() != text('label') || node.getNumExecutors() != executors) {
    node = type('hudson.slaves.DumbSlave').newInstance(text('node'), text('home'), inbound.newInstance())
    node.setLabelString(text('label'))
    node.setNumExecutors(executors)
    // This replaces a node of the same name. The secret depends only on the name and on Jenkins' own key.
    server.addNode(node)
}
value = server.getComputer(text('node')).getJnlpMac()
