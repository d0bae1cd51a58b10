// The entry of report.html.
import { h } from "../shared/dom";
import { dateTime } from "../shared/format";
import { startFrame } from "../shared/frame";
import { link } from "../shared/url";
import { mount } from "../shared/view";
import { FileApi, type FileData } from "./file";
import { jobView } from "./view";

const CUTS: Record<string, string> = {
  ranks: "some ranks",
  threads: "some threads",
  messages: "the message arrows",
  routines: "some routines' names",
  tracks: "some tracks' series",
  profile: "the profile's smallest rows",
  report: "the report's last rows",
  job: "some of the job's nodes",
};

const data = JSON.parse(document.getElementById("data")?.textContent ?? "") as FileData;
const cuts = Object.keys(data.partial).map((what) => CUTS[what] ?? what);
const main = startFrame(h("span", { class: "muted" }, `Report of ${dateTime(data.made)}`));

if (!location.hash.startsWith("#/job/")) history.replaceState(null, "", link("job", data.job.key));
main.after(
  h(
    "footer",
    { class: "file-note muted" },
    cuts.length > 0 && `To stay small, this file leaves out ${cuts.join(", ")}. `,
    "The collector's page, or ",
    h("code", {}, "rankmon view"),
    " on a run folder, has every rank and track at any zoom.",
  ),
);
mount(main, new FileApi(data), jobView);
