// A test program is a list of named scenarios, and runs the one that its argument names. With no
// argument, it runs all whose names do not start with wrong_.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define EXPECT(condition) \
  if (!(condition)) std::printf("line %d: not so: %s\n", __LINE__, #condition), std::exit(9)
#define OK(call) EXPECT((call) == 0)

inline std::map<std::string, void (*)()> scenarios;
#define SCENARIO(name)                             \
  void name();                                     \
  const bool has_##name = scenarios[#name] = name; \
  void name()

template <class T = int>
T* on_device(const std::vector<T>& values) {
  T* pointer = nullptr;
  OK(cudaMalloc(&pointer, values.size() * sizeof(T)));
  OK(cudaMemcpy(pointer, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return pointer;
}

template <class T = int>
T* unwritten(size_t count) {
  T* pointer = nullptr;
  OK(cudaMalloc(&pointer, count * sizeof(T)));
  return pointer;
}

template <class T>
std::vector<T> on_host(const T* pointer, size_t count) {
  std::vector<T> values(count);
  OK(cudaMemcpy(values.data(), pointer, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

int main(int count, char** words) {
  for (const auto& [name, scenario] : scenarios) {
    if (count == 1 ? name.rfind("wrong_", 0) != 0 : name == words[1]) scenario();
  }
}
