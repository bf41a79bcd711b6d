/* answers/report/findings.h: what deserves a look, with its evidence and a command that shows it. */
#pragma once

#include "answers/report/report.h"
#include "model/cause.h"

#define FINDING_MOST_EVIDENCE 4
#define FINDING_MOST_FIGURES 6

struct finding_figure {
    const char *key;
    double value;
};

/* Its texts are in the question's arena. Whatever is not known is empty, NULL or zero. */
struct finding {
    const char *kind; /* A cause's name, or one that docs/answers.md lists. */
    struct slice method, by_method, endpoint, service;
    const char *summary, *command;
    const char *type; /* The profile type that shows it. */
    /* The share of the service's time or memory that is at stake. Findings are ranked by it. */
    double weight;
    struct link example; /* A request that shows it. */
    const char *evidence[FINDING_MOST_EVIDENCE];
    struct finding_figure figures[FINDING_MOST_FIGURES];
};

struct findings {
    VECTOR(struct finding) list;
};

/* Both leave out what has no room. */
void finding_add_evidence(struct finding *finding, const char *sentence);
void finding_add_figure(struct finding *finding, const char *key, double value);

void findings_add(struct question *question, struct findings *findings, const struct finding *finding);

/* Leaves the weightiest first, and as many as the question's limit allows. */
void findings_rank(struct question *question, struct findings *findings);
void findings_write(struct report report, const struct findings *findings);

/* What follows an amount of time, as in "340 ms waiting for a lock". */
const char *cause_phrase(enum cause cause);

/* ", in Class#method", or nothing. */
const char *in_method(struct question *question, struct slice method);
