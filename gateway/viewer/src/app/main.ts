// The page of the `viewer` extension.
import "../widgets/theme.css";
import { Shell } from "./shell";
import type { View } from "./view";
import { CompareView } from "./views/compare";
import { FindingsView } from "./views/findings";
import { MethodView } from "./views/method";
import { ProfileView } from "./views/profile";
import { RequestsView } from "./views/requests";
import { StatusView } from "./views/status";
import { ThreadsView } from "./views/threads";
import { TopView } from "./views/top";
import { TraceView } from "./views/trace";
import "./app.css";
import "./views/views.css";

new Shell(
  document.body,
  new Map<string, View>([
    ["findings", new FindingsView()],
    ["requests", new RequestsView()],
    ["trace", new TraceView()],
    ["profile", new ProfileView()],
    ["method", new MethodView()],
    ["threads", new ThreadsView()],
    ["top", new TopView()],
    ["compare", new CompareView()],
    ["status", new StatusView()],
  ]),
);
