// One window serves all the tests, in order, since it takes longer to open than they take to run.
// Each file needs only "setting up" before it. docs/contributing.md shows how to run one.

import "./setting-up";
import "./review";
import "./slips";
import "./notes";
import "./server";
import "./folders";
