// The entry of report.html.
import { startFrame } from "../shared/frame";

startFrame();
