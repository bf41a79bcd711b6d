// The page of the viewer extension.
import "../widgets/theme.css";
