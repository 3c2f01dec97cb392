// Translation, measured in file mode with one client: how its cost grows with the number of routes.

package main

import "time"

// fileCosts are those of one site. The translator's are the CPU time of its thread.
type fileCosts struct {
	startTime, startPeak, resident              sample
	translateAll, translateMove, translateRoute sample
	move, edit                                  sample
}

func files(size size) {
	few, some, many := size.routes/10, size.routes, size.routes*10
	small, medium, large := measureSite(few, size), measureSite(some, size), measureSite(many, size)

	table("Translation, in file mode", "", grouped(few)+" routes", grouped(some)+" routes", grouped(many)+" routes")
	compare := func(label string, of func(fileCosts) sample, verdict string) {
		row(label, of(small), of(medium), of(large), verdict)
	}
	compare("Translating everything", func(c fileCosts) sample { return c.translateAll }, noTarget)
	compare("Translating one endpoint change; largest ÷ smallest", func(c fileCosts) sample { return c.translateMove },
		atMost(large.translateMove.over(small.translateMove), 2, "×"))
	compare("Translating one route edit; middle, as a share of everything", func(c fileCosts) sample { return c.translateRoute },
		atMost(100*medium.translateRoute.over(medium.translateAll), 1, "%"))
	compare("All CPU for one file's endpoint change; largest ÷ smallest", func(c fileCosts) sample { return c.move },
		atMost(large.move.over(small.move), 2, "×"))
	compare("All CPU for one file's route edit; middle ÷ smallest", func(c fileCosts) sample { return c.edit },
		atMost(medium.edit.over(small.edit), 4, "×"))
	compare("Resident after the edits; middle", func(c fileCosts) sample { return c.resident },
		atMost(medium.resident.median(), 80, " MiB"))
	compare("Cold start, time to ready; largest ÷ middle", func(c fileCosts) sample { return c.startTime },
		atMost(large.startTime.over(medium.startTime), 12, "×"))
	compare("Cold start, peak memory; largest ÷ middle", func(c fileCosts) sample { return c.startPeak },
		atMost(large.startPeak.over(medium.startPeak), 12, "×"))
}

func measureSite(routes int, size size) (c fileCosts) {
	site := newSite(routes)
	var chancery *process
	translator := func() time.Duration { return chancery.threadCPU("translator") }
	for run := range size.runs {
		if run > 0 {
			chancery.kill()
		}
		c.startTime.addTime(timed(func() { chancery = site.serve() }))
		chancery.settle()
		c.startPeak.addMemory(chancery.peakKiB())
		c.translateAll.addTime(translator())
	}
	defer chancery.kill()
	proxy := connect(1, delta)
	defer proxy.close()
	chancery.settle()
	for range size.changes {
		before := translator()
		c.move.addTime(chancery.cost(func() { site.moveEndpoints(proxy) }))
		between := translator()
		c.edit.addTime(chancery.cost(func() { site.editRoute(proxy) }))
		c.translateMove.addTime(between - before)
		c.translateRoute.addTime(translator() - between)
	}
	site.verify(proxy.configuration())
	c.resident.addMemory(chancery.residentKiB())
	return c
}
