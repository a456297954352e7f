# The devices that our QEMU is built with.
CONFIG_I440FX=y
CONFIG_VIRTIO_PCI=y
CONFIG_VIRTIO_9P=y
CONFIG_VIRTIO_SERIAL=y
CONFIG_VIRTIO_BLK=y

# Bare-metal tests report through these.
CONFIG_ISA_DEBUG=y
CONFIG_ISA_TESTDEV=y

# Behind a PCI Express port, a virtio device keeps its state across suspend.
CONFIG_PCI_EXPRESS=y
CONFIG_PCIE_PORT=y
