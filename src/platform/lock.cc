#include "platform/lock.h"

#include <pthread.h>

namespace mxl {
namespace {

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void lock() { pthread_mutex_lock(&mutex); }
void unlock() { pthread_mutex_unlock(&mutex); }

const int fork_handler = pthread_atfork(lock, unlock, unlock);

}  // namespace

Lock::Lock() { lock(); }
Lock::~Lock() { unlock(); }

}  // namespace mxl
