cmake_minimum_required(VERSION 3.13)
project(onnxverify LANGUAGES C CXX)

add_library(onnxverify STATIC src/onnxverify.cpp src/onnxverify_model.cpp)
target_include_directories(onnxverify PUBLIC include PRIVATE src)
target_compile_features(onnxverify PRIVATE cxx_std_20)
target_compile_options(onnxverify PRIVATE
  -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_CROSSCOMPILING)
  add_executable(example examples/example.c)
  target_link_libraries(example PRIVATE onnxverify)
endif()
