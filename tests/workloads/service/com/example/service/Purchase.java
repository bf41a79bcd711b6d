package com.example.service;

import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;

/** A row of the database. */
@Entity
public class Purchase {
  @Id @GeneratedValue public Long id;
  public int customer;
  public String article;
  public long cents;
}
