package com.example.orders

import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.delay
import kotlinx.coroutines.reactor.awaitSingle
import kotlinx.coroutines.withContext
import org.springframework.web.bind.annotation.GetMapping
import org.springframework.web.bind.annotation.RequestMapping
import org.springframework.web.bind.annotation.RestController

/** The same order and steps as coroutines. */
@RestController
@RequestMapping("/suspending")
internal class SuspendingOrders(private val orders: Orders) {
  @GetMapping("/order")
  suspend fun order(number: Int): String {
    val steps = Steps(number)
    withContext(Dispatchers.Default) { steps.price() }
    delay(Steps.PAUSE_MS)
    withContext(Dispatchers.IO) { steps.reserve() }
    orders.charge().awaitSingle()
    steps.pack()
    return steps.report()
  }

  @GetMapping("/compute")
  suspend fun compute(number: Int): String =
      withContext(Dispatchers.Default) { Steps(number).price().report() }

  /** On no thread. */
  @GetMapping("/sleep")
  suspend fun sleep(): String {
    delay(Steps.PAUSE_MS)
    return "{}"
  }

  @GetMapping("/downstream") suspend fun charge(): String = orders.charge().awaitSingle()
}
