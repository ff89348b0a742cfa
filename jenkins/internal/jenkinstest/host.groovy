// Evaluates scripts as the Jenkins console does. The first line of input holds the stand-ins.
import org.codehaus.groovy.control.CompilerConfiguration
import org.codehaus.groovy.control.customizers.ImportCustomizer

def answers = System.out
System.setOut(System.err)
def lines = new java.util.concurrent.LinkedBlockingQueue()
// Input is read apart from the scripts, so that its end stops even one that never returns.
Thread.startDaemon {
    try {
        def reader = new BufferedReader(new InputStreamReader(System.in))
        for (def line = reader.readLine(); line != null; line = reader.readLine()) lines.put(line)
    } finally {
        Runtime.getRuntime().halt(0)
    }
}
def next = { lines.take().split(' ', -1).collect { new String(Base64.getDecoder().decode(it), 'UTF-8') } }
def answer = { Map values ->
    answers.println(values.collect { name, value ->
        name + '=' + URLEncoder.encode(new String(value instanceof byte[] ? value : value.toString().getBytes('UTF-8'), 'ISO-8859-1'), 'ISO-8859-1')
    }.join('&'))
    answers.flush()
}

def loader = new GroovyClassLoader(getClass().getClassLoader())
next()[0].split('(?m)^(?=package )').each { loader.parseClass(it) }
def type = loader.loadClass('jenkins.model.Jenkins')
def servers = [:].withDefault { type.newInstance() }
answer(version: 'Groovy ' + GroovySystem.getVersion() + ', Java ' + System.getProperty('java.version'))

while (true) {
    def words = next()
    def server = servers[words[0]]
    type.current = server
    server.received = [:]
    def templates = words.drop(3).collect { [label: it ?: null] }
    def cloud = loader.loadClass('org.csanchez.jenkins.plugins.kubernetes.KubernetesCloud')
    server.clouds = words[2] == 'true' ? [cloud.newInstance(templates: templates.take(1), dynamic: templates.drop(1))] : []
    def printed = new StringWriter()
    def writer = new PrintWriter(printed)
    def compiler = new CompilerConfiguration()
    compiler.addCompilationCustomizers(new ImportCustomizer().addStarImports('jenkins', 'jenkins.model', 'hudson', 'hudson.model'))
    try {
        def result = new GroovyShell(loader, new Binding([out: writer]), compiler).evaluate(words[1])
        if (result != null) writer.println('Result: ' + result)
    } catch (Throwable thrown) {
        thrown.printStackTrace(writer)
    }
    answer(server.received + [output: printed.toString()])
}
