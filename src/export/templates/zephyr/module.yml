name: onnxverify
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
