"""An emulated network: real kernel TCP in namespaces, over a link in user space that logs every drop."""
