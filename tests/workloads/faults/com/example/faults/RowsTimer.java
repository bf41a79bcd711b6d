package com.example.faults;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import org.springframework.stereotype.Component;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/** Times the writing of a response, without being on its stack. */
@Component
class RowsTimer implements HandlerInterceptor, WebMvcConfigurer {
  @Override
  public void addInterceptors(InterceptorRegistry registry) {
    registry.addInterceptor(this).addPathPatterns("/json");
  }

  @Override
  public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object bean) {
    request.setAttribute("start", Truth.now());
    return true;
  }

  @Override
  public void afterCompletion(
      HttpServletRequest request, HttpServletResponse response, Object bean, Exception failure) {
    Truth.waited("cpu", "ObjectWriter#writeValue", "", (long) request.getAttribute("start"));
  }
}
