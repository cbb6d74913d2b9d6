# Writes the C file OUTPUT, which holds the text of each of FILES for the run-time compiler.
foreach(name ${FILES})
  file(READ ${name} bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  string(APPEND names "\"${name}\",\n")
  string(APPEND texts "(const char[]){${bytes}0},\n")
endforeach()
list(LENGTH FILES count)
file(WRITE ${OUTPUT} "const char *const mn_kernel_names[] = {\n${names}};
const char *const mn_kernel_texts[] = {\n${texts}};
const int mn_kernel_file_count = ${count};\n")
