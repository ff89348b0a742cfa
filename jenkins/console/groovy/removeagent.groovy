def server = type('jenkins.model.Jenkins').get()
def node = server.getNode(text('node'))
if (node != null && type('hudson.slaves.JNLPLauncher').isInstance(node.getLauncher())) server.removeNode(node)
