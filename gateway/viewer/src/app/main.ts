// The page of the `viewer` extension.
import "../widgets/theme.css";
import { Shell } from "./shell";
import type { View } from "./view";
import { CompareView } from "./views/compare";
import { ProfileView } from "./views/profile";
import { RequestsView } from "./views/requests";
import { StatusView } from "./views/status";
import { TraceView } from "./views/trace";
import "./app.css";
import "./views/views.css";

new Shell(
  document.body,
  new Map<string, View>([
    ["requests", new RequestsView()],
    ["trace", new TraceView()],
    ["profile", new ProfileView()],
    ["compare", new CompareView()],
    ["status", new StatusView()],
  ]),
);
